program Spin;
{$mode objfpc}
type TWorker = class
  function Step(Limit: LongInt): Int64;
end;

function TWorker.Step(Limit: LongInt): Int64;
var I: LongInt;
begin
  Result := 0;
  for I := 1 to Limit do Result := Result + I;
end;

procedure Work(Worker: TWorker);
begin
  while True do Worker.Step(1000000);
end;

begin
  WriteLn('ready');
  Flush(Output);
  Work(TWorker.Create);
end.
