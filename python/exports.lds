{
  global: gemops_*;
  local: *;
};
