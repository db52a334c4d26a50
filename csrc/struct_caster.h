// Lets pybind11 fill a plain struct from a tuple of its fields.
#pragma once

#include <pybind11/pybind11.h>

#include <type_traits>

namespace fastsort {

template <class Field>
void read_field(pybind11::handle item, Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    field = Field(item.cast<int>());
  } else if constexpr (std::is_pointer_v<Field>) {
    field = reinterpret_cast<Field>(item.cast<std::uintptr_t>());
  } else {
    field = item.cast<Field>();
  }
}

// None leaves the struct zeroed.
template <class... Fields>
bool read_fields(pybind11::handle source, Fields&... fields) {
  if (source.is_none()) return true;
  if (!PyTuple_Check(source.ptr()) || pybind11::len(source) != sizeof...(fields)) return false;
  Py_ssize_t index = 0;
  (read_field(PyTuple_GET_ITEM(source.ptr(), index++), fields), ...);
  return true;
}

}  // namespace fastsort

// The structured binding stops compiling if the struct gains or loses a field.
#define FS_FROM_TUPLE(Struct, ...)                               \
  template <>                                                    \
  struct pybind11::detail::type_caster<fastsort::Struct> {       \
    PYBIND11_TYPE_CASTER(fastsort::Struct, const_name(#Struct)); \
    bool load(handle python_tuple, bool) {                       \
      value = {};                                                \
      auto& [__VA_ARGS__] = value;                               \
      return fastsort::read_fields(python_tuple, __VA_ARGS__);   \
    }                                                            \
  };
