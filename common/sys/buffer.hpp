// A byte queue that wipes what leaves it.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include "common/sys/wipe.hpp"

namespace cordon {

class Buffer {
public:
    [[nodiscard]] std::string_view view() const { return {data_.get() + begin_, size()}; }
    [[nodiscard]] std::size_t size() const { return end_ - begin_; }
    [[nodiscard]] bool empty() const { return begin_ == end_; }

    // Room for at least `count` more bytes; `commit` says how many were written.
    std::span<char> room(std::size_t count) {
        if (capacity_ - end_ < count) make_room(count);
        return {data_.get() + end_, capacity_ - end_};
    }
    void commit(std::size_t count) { end_ += count; }

    void append(std::string_view bytes) {
        bytes.copy(room(bytes.size()).data(), bytes.size());
        commit(bytes.size());
    }

    void consume(std::size_t count) {
        if (count == 0) return;
        if (count == size() && capacity_ >= large_block) {
            *this = {};  // One large message must not cost its size for the rest of the run.
            return;
        }
        explicit_bzero(data_.get() + begin_, count);
        begin_ += count;
        searched_ -= std::min(searched_, count);
        if (empty()) begin_ = end_ = 0;
    }
    void clear() { consume(size()); }

    // Moves the bytes out of a large block, which then goes back to the kernel.
    void shrink() {
        if (capacity_ < large_block) return;
        Buffer smaller;
        smaller.append(view());
        *this = std::move(smaller);
    }

    // The first line's length without its newline, or npos. No byte is searched twice.
    std::size_t line_length() {
        const std::size_t found = view().find('\n', searched_);
        searched_ = std::min(found, size());
        return found;
    }

private:
    void make_room(std::size_t count) {
        const std::size_t kept = size();
        if (begin_ >= kept && capacity_ - kept >= count) {
            view().copy(data_.get(), kept);
            explicit_bzero(data_.get() + begin_, kept);
        } else {
            capacity_ = std::max(kept * 2, kept + count);
            auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
            view().copy(larger.get(), kept);
            data_ = std::move(larger);
        }
        begin_ = 0;
        end_ = kept;
    }

    std::unique_ptr<char[]> data_;
    std::size_t capacity_ = 0, begin_ = 0, end_ = 0, searched_ = 0;
};

}  // namespace cordon
