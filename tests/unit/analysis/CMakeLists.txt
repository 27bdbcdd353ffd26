# Checks of x86 code analysis against compilers' own unwind tables, and against a single-stepped process.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()
unspool_find(dw elfutils/libdw.h libdw-dev)
unspool_find(elf libelf.h libelf-dev)

# corpus.c, built in each of these ways.
set(variants "gcc -O0" "gcc -O2" "gcc -Os" "gcc -O3 -fno-omit-frame-pointer"
    "gcc -O2 -fstack-clash-protection -fstack-protector-all -fcf-protection -fno-plt"
    "clang -O0" "clang -O2" "clang -Oz -fno-omit-frame-pointer" "clang -O2 -fstack-clash-protection")
set(corpus "")
foreach(variant ${variants})
  string(REPLACE " " "" name "corpus-${variant}.so")
  separate_arguments(command UNIX_COMMAND ${variant})
  add_custom_command(OUTPUT ${name} DEPENDS corpus.c
                     COMMAND ${command} -shared -fPIC -o ${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus.c)
  # clang links 32-bit code only with a toolchain in the places that it knows, so gcc does that part.
  string(REPLACE "gcc" "i686-linux-gnu-gcc" command "${command}")
  add_custom_command(OUTPUT 32-${name} DEPENDS corpus.c
                     COMMAND ${command} -m32 -fPIC -isystem /usr/i686-linux-gnu/include -c -o 32-${name}.o
                             ${CMAKE_CURRENT_SOURCE_DIR}/corpus.c
                     COMMAND i686-linux-gnu-gcc -shared -o 32-${name} 32-${name}.o)
  list(APPEND corpus ${name} 32-${name})
endforeach()
add_custom_target(analysis_corpus DEPENDS ${corpus})

add_library(analysis_support STATIC cfi_check.c)
target_link_libraries(analysis_support PUBLIC unspool_arch ext::dw ext::elf ext::cmocka ${CMAKE_DL_LIBS})
target_compile_definitions(analysis_support PUBLIC CORPUS_PATTERN="${CMAKE_CURRENT_BINARY_DIR}/corpus-*.so"
                           CORPUS_32_PATTERN="${CMAKE_CURRENT_BINARY_DIR}/32-corpus-*.so")
foreach(name test_x86_64_cfi test_x86_64_steps)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE analysis_support)
  add_dependencies(${name} analysis_corpus)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
