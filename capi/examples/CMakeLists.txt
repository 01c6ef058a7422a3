# cmake -S capi/examples -B build -DCMAKE_PREFIX_PATH=$PWD/target/dist && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(count_waves C)

find_package(aqlprofile 0.1 REQUIRED)

add_executable(count_waves count_waves.c)
target_link_libraries(count_waves aqlprofile::aqlprofile)

add_executable(count_waves_static count_waves.c)
target_link_libraries(count_waves_static aqlprofile::static)
