if(APPLE)
  add_library(macos_abi OBJECT EXCLUDE_FROM_ALL abi.c)
  target_link_libraries(macos_abi PRIVATE unspool_target)
  # It repeats Apple's declarations, a deprecated one among them.
  target_compile_options(macos_abi PRIVATE -Wno-deprecated-declarations)
  return()
endif()

add_executable(show_macho show_macho.c)
target_link_libraries(show_macho PRIVATE unspool_object)
add_custom_target(macos_test_tools DEPENDS show_macho)

# The whole tool, with lib/target/darwin on top of the Mach double. These objects come first in the link, so
# that none of lib/target/linux is taken, nor libiberty.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
  foreach(header mach/mach.h libproc.h sys/sysctl.h sys/kauth.h)
    file(CONFIGURE OUTPUT ${headers}/${header} CONTENT "#include \"darwin.h\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${headers}/spawn.h CONTENT "#include_next <spawn.h>\n#include \"darwin.h\"\n")
  file(GLOB sources CONFIGURE_DEPENDS double/*.c ${PROJECT_SOURCE_DIR}/lib/target/darwin/*.c)
  add_executable(unspool_on_double ${sources} ${PROJECT_SOURCE_DIR}/lib/symbol/demangler_cxa.c)
  target_include_directories(unspool_on_double PRIVATE ${headers} double)
  target_link_libraries(unspool_on_double PRIVATE unspool_cmd -l:libstdc++.so.6)
  target_link_options(unspool_on_double PRIVATE -Wl,--wrap=posix_spawnp)
  add_dependencies(macos_test_tools unspool_on_double)
endif()
