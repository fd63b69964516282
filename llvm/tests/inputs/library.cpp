// Exceptions, virtual calls, templates and threads' storage, through the standard library.
#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

struct Square : virtual Shape {
  double side;
  explicit Square(double side) : side(side) {
    if (side < 0) throw std::invalid_argument("a side below 0");
  }
  double area() const override { return side * side; }
};

thread_local std::string last_error;

std::string summarize(const std::map<std::string, std::vector<double>> &sides) try {
  std::ostringstream out;
  for (auto [name, list] : sides) {
    std::sort(list.begin(), list.end());
    std::shared_ptr<Shape> largest = std::make_shared<Square>(list.at(list.size() - 1));
    out << name << largest->area() << std::inner_product(list.begin(), list.end(), list.begin(), 0.0);
  }
  return out.str();
} catch (const std::exception &error) {
  return last_error = error.what();
}
