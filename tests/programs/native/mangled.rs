mod geometry {
    pub struct Mesh;

    impl Mesh {
        #[inline(never)]
        pub fn refine(&self) {
            let start = std::time::Instant::now();
            while start.elapsed().as_millis() < 300 {}
        }
    }
}

fn main() {
    geometry::Mesh.refine();
}
