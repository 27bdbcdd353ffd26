module Inner = struct
  let[@inline never] ( +! ) limit step =
    let sum = ref 0 in
    for i = 1 to limit do sum := !sum + i * step done;
    !sum
end

let[@inline never] work () = while true do ignore (Sys.opaque_identity (Inner.( +! ) 1000000 3)) done
let () = print_endline "ready"; work (); print_newline ()
