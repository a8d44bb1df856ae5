#include "io/hdf5/hdf5.hpp"

#include <array>
#include <cstring>
#include <filesystem>

#include "io/files/bytes.hpp"

namespace driftline::io {
namespace {

/// The deepest entry of HDF5's error stack, which is the one that names the cause.
std::string last_reason() {
  std::string reason = "unknown cause";
  H5Ewalk2(
      H5E_DEFAULT, H5E_WALK_UPWARD,
      [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
        if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
        return 0;
      },
      &reason);
  H5Eclear2(H5E_DEFAULT);  // A thread that ends would leak it.
  // A failed system call comes as several lines of detail, with the system's message in quotes.
  const std::string marker = "error message = '";
  if (const size_t at = reason.find(marker); at != std::string::npos) {
    const size_t begin = at + marker.size();
    return reason.substr(begin, reason.find('\'', begin) - begin);
  }
  return reason;
}

template <class Status>
Status checked(Status status, const std::string& action) {
  if (status < 0) throw Error("cannot {}: {}", action, last_reason());
  return status;
}

void start_library() {
  // HDF5's own clean-up crashes on a file that could not be closed, as on a full disk.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

/// Without time stamps, equal results give equal files.
Handle creation_options(hid_t kind) {
  Handle options(H5Pcreate(kind), "make a property list");
  H5Pset_obj_track_times(options, false);
  return options;
}

/// HDF5 would keep tens of megabytes of the headers of frames that are long done, so its cache is kept small.
/// But the names of all frames are one item in it, and if that does not fit, it is read again for each frame.
/// So the cache grows for a large item, and for nothing else.
Handle access_options() {
  Handle options(H5Pcreate(H5P_FILE_ACCESS), "make a property list");
  H5Pset_fapl_sec2(options);
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  H5Pget_mdc_config(options, &cache);
  cache.initial_size = cache.min_size = 1 << 18;
  cache.max_size = 128 << 20;  // The most that HDF5 takes.
  cache.incr_mode = H5C_incr__off;
  cache.decr_mode = H5C_decr__off;
  cache.flash_incr_mode = H5C_flash_incr__add_space;
  cache.flash_threshold = 0.1;
  cache.flash_multiple = 2;
  H5Pset_mdc_config(options, &cache);
  return options;
}

int descriptor_of(hid_t object, const std::string& action) {
  void* descriptor = nullptr;
  checked(H5Fget_vfd_handle(Handle(H5Iget_file_id(object), action), H5P_DEFAULT, &descriptor), action);
  return *static_cast<int*>(descriptor);
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1), "make a string type");
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

/// `read(type, to)` reads the single value of an attribute or a dataset.
template <class Read>
std::string read_text(const Handle& type, const std::string& what, const Read& read) {
  constexpr size_t longest = 1 << 24;
  if (H5Tget_class(type) != H5T_STRING) throw Error("{} is not text", what);
  if (H5Tis_variable_str(type) > 0) {
    char* characters = nullptr;
    checked(read(type, &characters), "read " + what);
    std::string value = characters != nullptr ? characters : "";
    H5free_memory(characters);
    return value;
  }
  if (H5Tget_size(type) > longest) throw Error("{} is over {} MB long", what, longest >> 20);
  std::vector<char> characters(H5Tget_size(type) + 1);
  checked(read(type, characters.data()), "read " + what);
  return characters.data();
}

std::vector<std::string> attributes_of(hid_t object, const std::string& name) {
  std::vector<std::string> names;
  checked(H5Aiterate2(
              object, H5_INDEX_NAME, H5_ITER_INC, nullptr,
              [](hid_t /*object*/, const char* attribute, const H5A_info_t* /*info*/, void* list) -> herr_t {
                static_cast<std::vector<std::string>*>(list)->emplace_back(attribute);
                return 0;
              },
              &names),
          "list the attributes of " + name);
  return names;
}

/// `get(buffer, size)` is one of HDF5's functions that give a name, or only its length.
template <class Get>
std::string name_from(const Get& get) {
  std::string name(checked(get(nullptr, 0), "read a name"), '\0');
  get(name.data(), name.size() + 1);
  return name;
}

/// Throws an Error if a dataset was packed with a filter that this HDF5 lacks.
void check_filters(hid_t layout, const std::string& dataset) {
  for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
    std::array<char, 64> name{};
    size_t n_values = 0;
    const H5Z_filter_t filter =
        H5Pget_filter2(layout, i, nullptr, &n_values, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    H5Eclear2(H5E_DEFAULT);
    throw Error(
        "{} is packed with the filter {} (number {}), which this HDF5 lacks; name the folder of its plug-in "
        "in HDF5_PLUGIN_PATH, or save the file with gzip",
        dataset, std::string(name.data(), std::strcspn(name.data(), ";")), filter);
  }
}

}  // namespace

hid_t native_type(const std::string& code) {
  const bool sign = code.front() == 'i';
  if (code.front() == 'f') return code.back() == '4' ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
  switch (code.back()) {
    case '1': return sign ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
    case '2': return sign ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
    case '4': return sign ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
    default: return sign ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  }
}

bool hdf5_is_thread_safe() {
  hbool_t safe = false;
  H5is_library_threadsafe(&safe);
  return safe;
}

Handle::Handle(hid_t id, const std::string& action) : id_(checked(id, action)) {}

Handle::~Handle() {
  if (id_ >= 0) H5Idec_ref(id_);
}

size_t Dataset::size() const {
  return checked(H5Sget_simple_extent_npoints(Handle(H5Dget_space(handle_), "read " + name_)),
                 "read " + name_);
}

std::vector<size_t> Dataset::shape() const {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = checked(
      H5Sget_simple_extent_dims(Handle(H5Dget_space(handle_), "read " + name_), extents.data(), nullptr),
      "read " + name_);
  return {extents.begin(), extents.begin() + rank};
}

size_t Dataset::checked_size(size_t limit, size_t expected) const {
  const size_t n = size();
  if (n > limit) throw Error("{} has {} entries, above the limit of {}", name_, n, limit);
  if (n > 0 && H5Dget_storage_size(handle_) == 0) {
    const Handle layout(H5Dget_create_plist(handle_), "read " + name_);
    if (H5Pget_layout(layout) == H5D_VIRTUAL) expected = std::max(expected, checked_virtual_size(layout));
  }
  return believed_size(expected);
}

size_t Dataset::believed_size(size_t expected) const {
  // Deflate packs no tighter than this, so a dataset that takes less room lacks most of its chunks.
  constexpr size_t tightest = 1100;
  constexpr size_t always_believed = 1 << 24;
  const size_t n = size();
  const size_t stored = H5Dget_storage_size(handle_);
  if (n == 0 || (stored > 0 && n / tightest <= stored)) return n;

  const Handle layout(H5Dget_create_plist(handle_), "read " + name_);
  const bool is_virtual = H5Pget_layout(layout) == H5D_VIRTUAL;
  H5D_fill_value_t fill = H5D_FILL_VALUE_DEFAULT;
  H5Pfill_value_defined(layout, &fill);
  if (stored == 0 && !is_virtual && fill != H5D_FILL_VALUE_USER_DEFINED)
    throw Error("{} claims {} entries, but none was written", name_, n);
  if (n > std::max(expected, always_believed))
    throw Error("{} claims {} entries, but holds only {} bytes", name_, n, stored);
  return n;
}

/// The entries that a virtual dataset's sources hold. For a source that it cannot find, HDF5 would give the
/// fill value without a word. It looks beside the file that names the source, and in the working folder.
size_t Dataset::checked_virtual_size(hid_t layout) const {
  namespace fs = std::filesystem;
  const fs::path own_file = name_from([&](char* to, size_t size) { return H5Fget_name(handle_, to, size); });
  size_t n_sources = 0;
  H5Pget_virtual_count(layout, &n_sources);
  size_t n = 0;
  for (size_t i = 0; i < n_sources; ++i) {
    const fs::path file =
        name_from([&](char* to, size_t size) { return H5Pget_virtual_filename(layout, i, to, size); });
    const std::string dataset =
        name_from([&](char* to, size_t size) { return H5Pget_virtual_dsetname(layout, i, to, size); });
    // A pattern stands for as many sources as there are.
    if ((file.string() + dataset).find("%b") != std::string::npos) return size();
    fs::path found = file == "." ? own_file : own_file.parent_path() / file;
    const char* prefix = std::getenv("HDF5_VDS_PREFIX");
    std::error_code absent;
    for (const fs::path& other :
         {file, own_file.parent_path() / file.filename(), (prefix != nullptr ? prefix : "") / file}) {
      if (!fs::exists(found, absent)) found = other;
    }
    n += within(fmt::format("{} takes its values from {}", name_, file.string()), [&] {
      const Dataset source = Group::open_file(found).dataset(dataset);
      // One that is virtual itself is not followed, as it may lead back here.
      const Handle source_layout(H5Dget_create_plist(source.handle_), "read " + dataset);
      check_filters(source_layout, dataset);
      return H5Pget_layout(source_layout) == H5D_VIRTUAL ? 0 : source.believed_size(0);
    });
  }
  return n;
}

/// HDF5's conversion from a float that is not this machine's own, such as a big-endian one, finds fault with
/// whole numbers too. So those come by way of doubles.
void Dataset::read_converted(hid_t type, void* values, hid_t options) const {
  const std::string action = "read " + name_;
  const Handle stored(H5Dget_type(handle_), action);
  herr_t status = 0;
  if (H5Tget_class(stored) == H5T_FLOAT && H5Tget_class(type) == H5T_INTEGER) {
    std::vector<double> doubles(size());
    status = H5Dread(handle_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, doubles.data());
    if (status >= 0)
      status = H5Tconvert(H5T_NATIVE_DOUBLE, type, doubles.size(), doubles.data(), nullptr, options);
    std::memcpy(values, doubles.data(), doubles.size() * H5Tget_size(type));
  } else {
    status = H5Dread(handle_, type, H5S_ALL, H5S_ALL, options, values);
  }
  if (status >= 0) return;
  const std::string reason = last_reason();
  check_filters(Handle(H5Dget_create_plist(handle_), action), name_);
  throw Error("cannot {}: {}", action, reason);
}

/// HDF5 reads on one thread, and holds a lock meanwhile that the writer of an output needs too. So values
/// that lie in the file as they will in memory are read past it.
bool Dataset::read_plain(hid_t type, void* values) const {
  const std::string action = "read " + name_;
  const size_t bytes = size() * H5Tget_size(type);
  if (H5Tequal(type, Handle(H5Dget_type(handle_), action)) <= 0 || H5Dget_storage_size(handle_) != bytes)
    return false;
  const haddr_t offset = H5Dget_offset(handle_);
  if (offset == HADDR_UNDEF) return false;
  const int descriptor = descriptor_of(handle_, action);
  within("cannot " + action, [&] { read_at(descriptor, offset, values, bytes); });
  return true;
}

void Dataset::read(hid_t type, void* values) const {
  const H5T_class_t kind = H5Tget_class(Handle(H5Dget_type(handle_), "read " + name_));
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
    throw Error("{} does not hold numbers", name_);
  if (size() == 0 || read_plain(type, values)) return;
  struct Watch {
    bool to_integer, lost;
  } watch{H5Tget_class(type) == H5T_INTEGER, false};
  const Handle options(H5Pcreate(H5P_DATASET_XFER), "make a property list");
  H5Pset_type_conv_cb(
      options,
      [](H5T_conv_except_t /*kind*/, hid_t /*from*/, hid_t /*to*/, void* /*in*/, void* /*out*/, void* data) {
        auto* seen = static_cast<Watch*>(data);
        seen->lost = seen->to_integer;
        return seen->lost ? H5T_CONV_ABORT : H5T_CONV_UNHANDLED;
      },
      &watch);
  try {
    read_converted(type, values, options);
  } catch (const Error&) {
    if (!watch.lost) throw;
    throw Error("{} holds a value that is not {} {}-bit integer", name_,
                H5Tget_sign(type) == H5T_SGN_NONE ? "an unsigned" : "a signed", 8 * H5Tget_size(type));
  }
}

std::vector<std::string> Dataset::attribute_names() const { return attributes_of(handle_, name_); }

std::string Dataset::text() const {
  if (size() != 1) throw Error("{} must be a single text", name_);
  return read_text(Handle(H5Dget_type(handle_), "read " + name_), name_, [&](hid_t type, void* to) {
    return H5Dread(handle_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to);
  });
}

Group Group::open_file(const std::string& path) {
  start_library();
  return {Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_options()), "open it as HDF5"), ""};
}

Group Group::create_file(const std::string& path) {
  start_library();
  const Handle access = access_options();
  H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST,
                       H5F_LIBVER_LATEST);       // HDF5 2 would choose another layout.
  H5Pset_fclose_degree(access, H5F_CLOSE_SEMI);  // Or else a closing could be put off, and go unchecked.
  // Without this buffer, a dataset's values are written at once, where a failure can be reported. Flushing
  // each dataset instead would go through the whole cache, which grows with the number of frames.
  H5Pset_sieve_buf_size(access, 0);
  return {
      Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_options(H5P_FILE_CREATE), access), "create it"),
      ""};
}

bool Group::has(const std::string& name) const {
  return checked(H5Lexists(handle_, name.c_str(), H5P_DEFAULT), "look for " + name_ + name) > 0;
}

std::vector<std::string> Group::members() const {
  std::vector<std::string> names;
  checked(H5Literate(
              handle_, H5_INDEX_NAME, H5_ITER_INC, nullptr,
              [](hid_t /*group*/, const char* name, const H5L_info_t* /*info*/, void* list) -> herr_t {
                static_cast<std::vector<std::string>*>(list)->emplace_back(name);
                return 0;
              },
              &names),
          "list " + name_);
  return names;
}

std::vector<std::string> Group::attribute_names() const { return attributes_of(handle_, "/" + name_); }

Group Group::group(const std::string& name) const {
  start_library();  // Each thread must silence HDF5 for itself.
  return {Handle(H5Gopen2(handle_, name.c_str(), H5P_DEFAULT), "open " + name_ + name), name_ + name + "/"};
}

Dataset Group::dataset(const std::string& name) const {
  return {Handle(H5Dopen2(handle_, name.c_str(), H5P_DEFAULT), "open " + name_ + name), name_ + name};
}

std::optional<Handle> Group::single_attribute(const std::string& attribute) const {
  const std::string action = "read the attribute " + name_ + attribute;
  if (checked(H5Aexists(handle_, attribute.c_str()), action) == 0) return std::nullopt;
  Handle handle(H5Aopen(handle_, attribute.c_str(), H5P_DEFAULT), action);
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(handle), action)) != 1) {
    throw Error("the attribute {}{} must be a single value", name_, attribute);
  }
  return handle;
}

std::optional<double> Group::number(const std::string& attribute) const {
  const std::optional<Handle> handle = single_attribute(attribute);
  if (!handle) return std::nullopt;
  double value = 0;
  if (H5Aread(*handle, H5T_NATIVE_DOUBLE, &value) < 0)
    throw Error("the attribute {}{} is not a number", name_, attribute);
  return value;
}

double Group::required_number(const std::string& attribute) const {
  const std::optional<double> value = number(attribute);
  if (!value) throw Error("the attribute {}{} is missing", name_, attribute);
  return *value;
}

std::optional<std::string> Group::text(const std::string& attribute) const {
  const std::optional<Handle> handle = single_attribute(attribute);
  if (!handle) return std::nullopt;
  const std::string action = "read the attribute " + name_ + attribute;
  return read_text(Handle(H5Aget_type(*handle), action), "the attribute " + name_ + attribute,
                   [&](hid_t type, void* to) { return H5Aread(*handle, type, to); });
}

Group Group::create_group(const std::string& name) const {
  return {
      Handle(H5Gcreate2(handle_, name.c_str(), H5P_DEFAULT, creation_options(H5P_GROUP_CREATE), H5P_DEFAULT),
             "create " + name_ + name),
      name_ + name + "/"};
}

void Group::set_attribute(const std::string& attribute, hid_t type, const void* value) const {
  const std::string action = "write the attribute " + name_ + attribute;
  const Handle space(H5Screate(H5S_SCALAR), action);
  const Handle handle(H5Acreate2(handle_, attribute.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), action);
  checked(H5Awrite(handle, type, value), action);
}

void Group::set_text(const std::string& attribute, const std::string& value) const {
  const char* characters = value.c_str();
  set_attribute(attribute, text_type(), &characters);
}

void Group::write_text(const std::string& name, const std::string& value) const {
  const char* characters = value.c_str();
  const Handle type = text_type();
  write(name, type, type, &characters, {}, nullptr);
}

uint64_t Group::write(const std::string& name, hid_t stored, hid_t type, const void* values,
                      const std::vector<size_t>& shape, std::vector<Piece>* later) const {
  const std::string action = "write " + name_ + name;
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr), action);
  const size_t bytes = H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
  // Only for a large dataset does it pay to write past HDF5.
  const bool past_hdf5 = later != nullptr && bytes >= 128 << 10;
  const Handle options = creation_options(H5P_DATASET_CREATE);
  if (past_hdf5) H5Pset_alloc_time(options, H5D_ALLOC_TIME_EARLY);
  const Handle dataset(H5Dcreate2(handle_, name.c_str(), stored, space, H5P_DEFAULT, options, H5P_DEFAULT),
                       action);
  if (bytes == 0) return 0;
  if (past_hdf5) {
    later->push_back({H5Dget_offset(dataset), {static_cast<const char*>(values), bytes}});
  } else {
    checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), action);
  }
  return H5Dget_offset(dataset);
}

void Group::write_placed(const std::vector<Piece>& pieces) const {
  const std::string action = "write " + name_;
  const int descriptor = descriptor_of(handle_, action);
  within("cannot " + action, [&] { write_at(descriptor, pieces); });
}

void Group::close_file() {
  checked(H5Fflush(handle_, H5F_SCOPE_GLOBAL), "write it");
  checked(H5Fclose(handle_.release()), "write it");
}

}  // namespace driftline::io
