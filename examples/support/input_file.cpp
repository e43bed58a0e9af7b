#include "support/input_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace examples {

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(gzopen(path_.string().c_str(), "rb"), gzclose) {
  if (!file_) throw std::system_error(errno, std::generic_category(), path_.string());
}

std::size_t InputFile::read(std::span<char> buffer) {
  const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  int status = Z_OK;
  const char* message = gzerror(file_.get(), &status);  // It starts with the path.
  if (status != Z_OK) throw std::runtime_error(message);
  return count;
}

}  // namespace examples
