(* Counts words for a second. *)
let[@inline never] count seen =
  for i = 1 to 50_000 do
    let word = string_of_int (i * i mod 10_007) in
    Hashtbl.replace seen word (1 + Option.value ~default:0 (Hashtbl.find_opt seen word))
  done

let () =
  while Sys.time () < 1.0 do
    count (Hashtbl.create 16)
  done
