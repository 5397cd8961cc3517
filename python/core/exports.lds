{
  global: Gemops*; gemops_*;
  local: *;
};
