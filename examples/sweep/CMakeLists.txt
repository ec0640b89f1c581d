cmake_minimum_required(VERSION 4.4)
project(sweep LANGUAGES CXX)

find_package(faultline REQUIRED)
add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE faultline::session)
