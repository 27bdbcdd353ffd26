with Ada.Text_IO;

procedure Spin is
   package Worker is
      procedure Step;
   end Worker;

   package body Worker is
      procedure Step is
      begin
         loop
            null;
         end loop;
      end Step;
   end Worker;
begin
   Ada.Text_IO.Put_Line ("ready");
   Ada.Text_IO.Flush;
   Worker.Step;
end Spin;
