# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(installed C CXX)

find_package(gemops 0.1 REQUIRED)

add_executable(from_c swiglu.c)
target_link_libraries(from_c PRIVATE gemops::c)

add_executable(from_cxx top_shares.cc)
target_link_libraries(from_cxx PRIVATE gemops::gemops)
