# Checks of the ARM and AArch64 rules, on any Linux host, against programs that the test cross-compiles.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
add_library(arm_support STATIC survey.c)
target_link_libraries(arm_support PUBLIC unspool_object)

add_executable(arm_survey survey_main.c)
target_link_libraries(arm_survey PRIVATE arm_support)

add_executable(test_arm_rules test_arm_rules.c)
target_link_libraries(test_arm_rules PRIVATE arm_support ext::cmocka)
add_test(NAME test_arm_rules COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:test_arm_rules>
                                     ${CMAKE_CURRENT_BINARY_DIR}/programs)
# It may have roots to download, so it starts first.
set_tests_properties(test_arm_rules PROPERTIES COST 100)
