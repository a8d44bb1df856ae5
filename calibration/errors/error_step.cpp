#include <Eigen/Cholesky>

#include <fmt/format.h>
#include "calibration/errors/terms.hpp"
#include "calibration/solvers.hpp"

namespace driftline::calibration {

Verdict step_errors(const Sums& sums, bool in_any_case, ErrorSettings& errors) {
  constexpr double least_residuals = 2000;
  constexpr double least_support = 200;  // A coefficient that fewer residuals depend on keeps its value.
  // A step is held back by an error of so many times the coefficient, and shrinks it to no less than this
  // share.
  constexpr double trust = 3;
  constexpr double least_share = 0.25;
  const double* support =
      sums.errors.empty() ? nullptr : &sums.errors[size_t{n_error_columns} * n_error_columns];
  const double n_residuals = support == nullptr ? 0 : support[0];
  if (n_residuals < least_residuals) {
    return {"errors",
            fmt::format(
                "its tracks give {} residuals of clusters with pads, charges and widths, and a fit needs {}",
                n_residuals, least_residuals),
            Verdict::no_data};
  }
  const Eigen::Map<const Eigen::Matrix<double, n_error_columns, n_error_columns, Eigen::RowMajor>> products(
      sums.errors.data());
  // Errors that are a little narrow cost a track a few hits, and keep wrong ones out.
  constexpr double tolerance = 0.15;
  const auto width = [&](int plane) {
    return std::sqrt(std::max(1 + 2 * products(n_error_columns - 1, plane) / n_residuals, 0.0));
  };
  if (!in_any_case && std::fabs(width(0) - 1) < tolerance && std::fabs(width(1) - 1) < tolerance)
    return {"errors",
            fmt::format("residuals are {:.2f} times their errors in y, and {:.2f} in z", width(0), width(1)),
            Verdict::no_need};
  const auto linear = [](const ErrorSettings& settings, const ErrorTerm& term) {
    return std::pow(double{settings.*term.setting}, term.squared ? 2 : 1);
  };
  Eigen::MatrixXd matrix = products.topLeftCorner(n_error_terms + 1, n_error_terms + 1);
  Eigen::VectorXd side = products.topRightCorner(n_error_terms + 1, 1);
  // Where the density hardly varies, the crowd's term could stand in for all the others. It is near 1 cm^2.
  matrix(n_error_terms, n_error_terms) += 1;
  for (int k = 0; k < n_error_terms; ++k) {
    matrix(k, k) +=
        std::pow(trust * std::max(linear(errors, error_terms[k]), linear({}, error_terms[k])), -2);
    if (support[k] >= least_support) continue;
    matrix.row(k).setZero();
    matrix.col(k).setZero();
    matrix(k, k) = 1;
    side[k] = 0;
  }
  const Eigen::VectorXd step = matrix.ldlt().solve(side);
  std::string values;
  for (int k = 0; k < n_error_terms; ++k) {
    const ErrorTerm& term = error_terms[k];
    const double value = std::max(linear(errors, term) + step[k], least_share * linear(errors, term));
    errors.*term.setting = static_cast<float>(term.squared ? std::sqrt(value) : value);
    values += fmt::format("{} {} {:.2g}", k == 0 ? ":" : ",", term.name, errors.*term.setting);
  }
  return {"errors", fmt::format("{} residuals{}", n_residuals, values), Verdict::found};
}

}  // namespace driftline::calibration
