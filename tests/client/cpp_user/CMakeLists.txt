# A project as a user would write it, which knows only the installed package.
cmake_minimum_required(VERSION 3.16)
project(user CXX)

find_package(eigenframe 0.1 REQUIRED)
find_package(Eigen3 REQUIRED)

add_executable(user user.cc)
target_compile_options(user PRIVATE -Wall -Wextra -Werror)
target_include_directories(user PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(user PRIVATE eigenframe::client Eigen3::Eigen)

add_executable(manual ${PROJECT_BINARY_DIR}/manual.cc)
target_link_libraries(manual PRIVATE eigenframe::client)
