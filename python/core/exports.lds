{
  global: Gemops*;
  local: *;
};
