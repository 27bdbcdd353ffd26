# A project of its own, which tests/fuzz/run builds with clang. Each fuzz_NAME.c is one program.
cmake_minimum_required(VERSION 3.18)
project(unspool_fuzz LANGUAGES C)
set(UNSPOOL_SANITIZE address,undefined,fuzzer-no-link CACHE STRING "")
add_subdirectory(../.. unspool EXCLUDE_FROM_ALL)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
  target_compile_options(${name} PRIVATE -g -O1 -UNDEBUG -Wall -Wextra -Wno-missing-field-initializers
                         -fsanitize=address,undefined,fuzzer -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=address,undefined,fuzzer)
  target_link_libraries(${name} PRIVATE unspool_sampler unspool_format m)
endforeach()
