--  Calls Work with 0 to 5. It returns 100 more than an even number, and raises at an odd one.
with Ada.Long_Integer_Text_IO;
with Ada.Text_IO;

procedure Exits is
   function Work (Number : Long_Integer) return Long_Integer with No_Inline;
   function Guard (Number : Long_Integer) return Long_Integer with No_Inline;

   function Work (Number : Long_Integer) return Long_Integer is
   begin
      if Number mod 2 = 1 then
         raise Program_Error;
      end if;
      return Number + 100;
   end Work;

   function Guard (Number : Long_Integer) return Long_Integer is
   begin
      return Work (Number);
   exception
      when Program_Error =>
         return 200 + Number;
   end Guard;
begin
   for Number in Long_Integer range 0 .. 5 loop
      Ada.Long_Integer_Text_IO.Put (Guard (Number), Width => 0);
      Ada.Text_IO.New_Line;
   end loop;
end Exits;
