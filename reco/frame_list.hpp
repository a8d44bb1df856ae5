// The frames of a run's inputs, in order.
#pragma once

#include "io/frame_writer.hpp"
#include "reco/job.hpp"

namespace driftline {

struct ListedFrame {
  size_t file;
  std::string
      name;  ///< In its file. It is empty for a file that cannot be opened, which counts as one frame.
  std::string output_name;  ///< The same or, if there are several files, its number among all their frames.
};

class FrameList {
 public:
  /// `paths` are files, O2 dumps and folders of those. `range` is as for --frames, or empty. Throws an Error
  /// if none can be opened.
  FrameList(const std::vector<std::string>& paths, const std::string& range, const JobOptions& options);

  const std::vector<std::string>& files() const { return files_; }
  size_t size() const { return frames_.size(); }
  const ListedFrame& operator[](size_t i) const { return frames_[i]; }

  /// The first file that can be opened. It tells the detector.
  const std::shared_ptr<const io::Source>& first() const { return first_; }

  /// Such as "in.h5, frame 000003".
  std::string place(size_t i) const;

  /// What an output says of it.
  io::FrameHead head(size_t i, const FrameInfo& info) const {
    return {frames_[i].output_name, files_.size() > 1 ? place(i) : "", info};
  }

 private:
  std::vector<std::string> files_;
  std::vector<ListedFrame> frames_;
  std::shared_ptr<const io::Source> first_;
};

/// Reads listed frames, and keeps one file open. It must not outlive the job.
class ListReader {
 public:
  ListReader(const FrameList& list, const Job& job, const io::Parts& parts)
      : list_(list), job_(job), parts_(parts) {}

  Frame read(size_t i);

  /// Whether any file that was read lacks the field.
  bool assumed_field() const { return assumed_field_; }

 private:
  const FrameList& list_;
  const Job& job_;
  io::Parts parts_;
  std::shared_ptr<const io::Source> open_;
  bool assumed_field_ = false;
};

}  // namespace driftline
