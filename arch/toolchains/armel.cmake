# ARMv5TE with software floating point.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_LIBRARY_ARCHITECTURE arm-linux-gnueabi)
include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
