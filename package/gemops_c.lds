GEMOPS_1 {
  global: gemops_*;
  local: *;
};
