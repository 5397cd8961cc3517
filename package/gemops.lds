{
  global: _ZN6gemops*; _ZNK6gemops*; _ZT[ISV]N6gemops*;
  local: *;
};
