// Lets pybind11 fill a plain struct from a named tuple with the same fields.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <type_traits>

namespace fastsort {

template <class Field>
void read_field(pybind11::handle item, Field& field) {
  if constexpr (std::is_pointer_v<Field>) {
    field = reinterpret_cast<Field>(item.cast<std::uintptr_t>());
  } else {
    field = item.cast<Field>();
  }
}

inline void check_field_names(pybind11::handle source, const char* name, const char* fields) {
  const auto given = pybind11::getattr(source, "_fields", pybind11::tuple());
  const auto joined = pybind11::str(", ").attr("join")(given).cast<std::string>();
  if (joined != fields) {
    throw pybind11::type_error(std::string(name) + " takes the fields (" + fields + "), not (" +
                               joined + ")");
  }
}

// None leaves the struct zeroed. Names are compared only when the tuple's class is a new one.
template <class Struct, class... Fields>
bool read_fields(pybind11::handle source, const char* name, const char* field_names,
                 Fields&... fields) {
  static pybind11::handle checked_class;  // Holds a reference, so no other class takes its address.
  if (source.is_none()) return true;
  if (const auto given = pybind11::type::handle_of(source); !given.is(checked_class)) {
    check_field_names(source, name, field_names);
    checked_class = given.inc_ref();
  }
  if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) != sizeof...(fields))
    return false;
  Py_ssize_t index = 0;
  (read_field(PyTuple_GET_ITEM(source.ptr(), index++), fields), ...);
  return true;
}

}  // namespace fastsort

// In Reader, each name is the struct's own field. The structured binding shows that none is
// missing.
#define FS_FROM_NAMED_TUPLE(Struct, ...)                                                        \
  template <>                                                                                   \
  struct pybind11::detail::type_caster<fastsort::Struct> {                                      \
    PYBIND11_TYPE_CASTER(fastsort::Struct, const_name(#Struct));                                \
    struct Reader : fastsort::Struct {                                                          \
      bool read(handle python_tuple) {                                                          \
        return fastsort::read_fields<Reader>(python_tuple, #Struct, #__VA_ARGS__, __VA_ARGS__); \
      }                                                                                         \
    };                                                                                          \
    bool load(handle python_tuple, bool) {                                                      \
      [[maybe_unused]] auto& [__VA_ARGS__] = value;                                             \
      Reader reader{};                                                                          \
      const bool matches = reader.read(python_tuple);                                           \
      value = reader;                                                                           \
      return matches;                                                                           \
    }                                                                                           \
  };
