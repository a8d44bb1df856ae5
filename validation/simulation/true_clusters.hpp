// What a perfect cluster finder would make of each peak, from the digits' labels.
#pragma once

#include "core/tables/frame.hpp"

namespace driftline::validation {

/// `truth` has the particles and the labelled digits that the windows were made of.
Answers true_answers(const Frame& truth, const Windows& windows, WindowLayout layout);

}  // namespace driftline::validation
