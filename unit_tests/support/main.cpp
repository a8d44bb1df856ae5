#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "policies/runtime.hpp"

int main(int argc, char** argv) {
  const driftline::policies::Runtime runtime;
  return doctest::Context(argc, argv).run();
}
