#include <algorithm>
#include <iterator>
#include <numeric>

#include "support/shared_files.hpp"
#include "train_cnn/strokes.hpp"

namespace {

using support::idx_header;
using testing::HasSubstr;

class DataFolder : public support::IdxFolderTest {
 protected:
  std::string error() const {
    return support::error_of<std::runtime_error>([&] { cnn::read_data_set(folder); });
  }
  std::string error_with_images(const std::string& bytes) const {
    write(images, bytes);
    return error();
  }

  const std::string images = "train-images-idx3-ubyte";
};

TEST_F(DataFolder, ReadsWhatWasWritten) {
  const cnn::DataSet read = cnn::read_data_set(folder);
  EXPECT_EQ(read.classes, 3);
  EXPECT_EQ(read.training.images.height, 9);
  EXPECT_EQ(read.training.images.width, 11);
  EXPECT_EQ(read.training.images.pixels, data.training.images.pixels);
  EXPECT_EQ(read.held_out.labels, data.held_out.labels);
}

TEST_F(DataFolder, NamesWhatIsMissing) {
  std::filesystem::remove(folder / "t10k-labels-idx1-ubyte");
  EXPECT_THAT(error(), HasSubstr("missing t10k-labels-idx1-ubyte or t10k-labels-idx1-ubyte.gz"));
  std::filesystem::remove_all(folder);
  EXPECT_THAT(error(), HasSubstr("no such folder"));
}

TEST_F(DataFolder, RefusesAFileCutAtAnyByte) {
  const std::string whole = idx_header({2, 2, 3}) + std::string(12, 'x');
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error_with_images(whole.substr(0, size)), HasSubstr(images + ": truncated"));
  }
}

TEST_F(DataFolder, RefusesHeadersThatLie) {
  EXPECT_THAT(error_with_images(idx_header({1, 1, 1}) + "ab"), HasSubstr("longer than the 1 "));
  EXPECT_THAT(error_with_images(idx_header({5'000'000, 28, 28}) + "ab"),
              HasSubstr("announces 3920000000 values, but 2 follow"));
  EXPECT_THAT(error_with_images(idx_header({0xffffffff, 1, 1})), HasSubstr("too large"));
  EXPECT_THAT(error_with_images(idx_header({1 << 30, 1 << 30, 16})), HasSubstr("too large"));
  EXPECT_THAT(error_with_images(idx_header({0, 28, 28})), HasSubstr("empty"));
  EXPECT_THAT(error_with_images(idx_header({1}) + "a"), HasSubstr("not an IDX file of images"));
  EXPECT_THAT(error_with_images("<html>Not found</html>"), HasSubstr("not an IDX file of images"));
}

TEST_F(DataFolder, RefusesFilesThatDoNotFitEachOther) {
  cnn::Samples test = data.held_out;
  test.labels[7] = 3;
  write_samples("t10k", test);
  EXPECT_THAT(error(), HasSubstr("t10k labels reach 3, but the train labels end at 2"));
  test.labels.pop_back();
  write_samples("t10k", test);
  EXPECT_THAT(error(), testing::AllOf(HasSubstr("has 50 images"), HasSubstr("has 49 labels")));
  write_samples("t10k", support::strokes(5, 11, 9, 1));
  EXPECT_THAT(error(), HasSubstr("train images are 9x11, but the t10k images are 11x9"));
  write_samples("t10k", support::strokes(1, 257, 256, 1));
  EXPECT_THAT(error(), HasSubstr("257x256 images are over the limit"));
}

TEST(ValidationSplit, TakesAMixOfTheTrainingImagesOnly) {
  std::vector<std::uint8_t> numbers(60);
  std::iota(numbers.begin(), numbers.end(), 0);
  const cnn::DataSet data{{{60, 1, 1, numbers}, numbers}, {{1, 1, 1, {99}}, {0}}, 60};
  const cnn::DataSet split = cnn::validation_split(data, 30);
  std::vector<std::uint8_t> both;
  std::ranges::merge(split.training.labels, split.held_out.labels, std::back_inserter(both));
  EXPECT_EQ(both, numbers);
  EXPECT_EQ(split.held_out.images.count, 30);
  const auto& held_out = split.held_out.labels;
  EXPECT_NEAR(double(std::ranges::count_if(held_out, [](int i) { return i < 30; })), 15, 6);
  EXPECT_NEAR(double(std::ranges::count_if(held_out, [](int i) { return i % 2 == 0; })), 15, 6);
  EXPECT_EQ(split.held_out.images.pixels, split.held_out.labels);
  EXPECT_EQ(split.training.images.pixels, split.training.labels);
  EXPECT_REFUSED(cnn::validation_split(data, 60), "cannot hold out 60 of 60");
  EXPECT_REFUSED(cnn::validation_split(data, 0), "cannot hold out 0 of 60");
}

TEST(Mnist, HasItsKnownSizesAndLabels) {
  const auto folder = support::shared_file("data/mnist");
  if (!folder) GTEST_SKIP() << "MNIST is absent";
  const cnn::DataSet data = cnn::read_data_set(*folder);
  EXPECT_EQ(data.classes, 10);
  EXPECT_EQ(data.training.images.pixels.size(), 60'000U * 28 * 28);
  EXPECT_EQ(data.held_out.images.count, 10'000);
  EXPECT_EQ(std::ranges::count(data.held_out.labels, 1), 1135);
}

}  // namespace
