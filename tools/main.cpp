#include "tools/program/program.hpp"

int main(int argc, char** argv) { return faultline::run_program(argc, argv); }
