// The part of HDF5 that event and calibration files need. Every failure is an Error.
#pragma once

#include <hdf5.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/error.hpp"
#include "io/files/write_at.hpp"

namespace driftline::io {

/// As NumPy writes it, such as "u2" or "f4".
template <class T>
std::string type_code() {
  return {std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u', '0' + sizeof(T)};
}

hid_t native_type(const std::string& code);

template <class T>
hid_t native_type() {
  return native_type(type_code<T>());
}

bool hdf5_is_thread_safe();

/// Owns an HDF5 identifier.
class Handle {
 public:
  /// Throws, with HDF5's own reason, if `id` marks a failure to do `action`.
  Handle(hid_t id, const std::string& action);
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator hid_t() const { return id_; }

  /// The caller now owns it.
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

class Dataset {
 public:
  Dataset(Handle handle, std::string name) : handle_(std::move(handle)), name_(std::move(name)) {}

  /// The number of values, over all dimensions.
  size_t size() const;
  std::vector<size_t> shape() const;

  /// Refuses a value that would change on its way into a T, other than by rounding to a float. A file need
  /// not store values that equal its fill value, but then only a small dataset, or one no longer than
  /// `expected`, is believed.
  template <class T, class Allocator>
  void read(std::vector<T, Allocator>& values, size_t limit, size_t expected = 0) const {
    values.resize(checked_size(limit, expected));
    read(native_type<T>(), values.data());
  }

  /// That of a dataset of one string.
  std::string text() const;

  std::vector<std::string> attribute_names() const;

 private:
  size_t checked_size(size_t limit, size_t expected) const;
  size_t believed_size(size_t expected) const;
  size_t checked_virtual_size(hid_t layout) const;
  void read_converted(hid_t type, void* values, hid_t options) const;
  void read(hid_t type, void* values) const;
  bool read_plain(hid_t type, void* values) const;

  Handle handle_;
  std::string name_;
};

/// A group, or the root of a file.
class Group {
 public:
  static Group open_file(const std::string& path);
  static Group create_file(const std::string& path);

  bool has(const std::string& name) const;
  std::vector<std::string> members() const;
  std::vector<std::string> attribute_names() const;
  Group group(const std::string& name) const;
  Dataset dataset(const std::string& name) const;
  std::optional<double> number(const std::string& attribute) const;
  double required_number(const std::string& attribute) const;
  std::optional<std::string> text(const std::string& attribute) const;

  Group create_group(const std::string& name) const;
  void set_text(const std::string& attribute, const std::string& value) const;
  /// As a dataset.
  void write_text(const std::string& name, const std::string& value) const;
  template <class T>
  void set_number(const std::string& attribute, T value) const {
    set_attribute(attribute, native_type<T>(), &value);
  }

  /// Writes the values as `Stored`.
  template <class Stored, class T, class Allocator>
  void write(const std::string& name, const std::vector<T, Allocator>& values,
             const std::vector<size_t>& shape) const {
    write(name, native_type<Stored>(), native_type<T>(), values.data(), shape, nullptr);
  }

  /// Writes them as they are, or if they are many, only places them and adds them to `later`. Returns their
  /// offset in the file.
  uint64_t write(const std::string& name, hid_t type, const void* values, const std::vector<size_t>& shape,
                 std::vector<Piece>& later) const {
    return write(name, type, type, values, shape, &later);
  }
  void write_placed(const std::vector<Piece>& pieces) const;

  /// For the root of a file that was created, once nothing else of it is open. Without this, a failure to
  /// write may go unnoticed.
  void close_file();

 private:
  Group(Handle handle, std::string name) : handle_(std::move(handle)), name_(std::move(name)) {}
  std::optional<Handle> single_attribute(const std::string& attribute) const;
  void set_attribute(const std::string& attribute, hid_t type, const void* value) const;
  uint64_t write(const std::string& name, hid_t stored, hid_t type, const void* values,
                 const std::vector<size_t>& shape, std::vector<Piece>* later) const;

  Handle handle_;
  std::string name_;  ///< With a slash at the end; empty for the root.
};

}  // namespace driftline::io
