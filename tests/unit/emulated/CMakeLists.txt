# Runs generated programs of every architecture under an emulator, and checks a walk from each instruction.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()
# Without Unicorn the other tests can still be built, and this one fails.
find_path(unicorn_INCLUDE unicorn/unicorn.h)
if(unicorn_INCLUDE)
  unspool_find(unicorn unicorn/unicorn.h libunicorn-dev)
  add_executable(walk_every_instruction walk_every_instruction.c machine.c)
  target_link_libraries(walk_every_instruction PRIVATE unspool_sampler ext::unicorn)
endif()
add_test(NAME test_emulated
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_BINARY_DIR}/walk_every_instruction)
