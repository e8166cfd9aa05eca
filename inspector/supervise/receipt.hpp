// receipt.json, and the key that signs it.
#pragma once

#include <memory>

#include "inspector/config/config.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// Does nothing in a run without audit.sign_key.
class Receipt {
public:
    // Reads the key into memory that no child inherits and no core dump holds.
    explicit Receipt(const Config& config);

    // The file is made now and stays empty, since a confined inspector can make none.
    void create_in(const RunFolder& folder);
    [[nodiscard]] int file() const { return file_.get(); }

    // Signs the finished report. False if that cannot be written.
    [[nodiscard]] bool write(const json::Value& report) const;

private:
    struct Unmap {
        void operator()(unsigned char* page) const;
    };

    std::unique_ptr<unsigned char, Unmap> key_;
    std::string key_id_, config_sha256_;
    Fd file_;
};

}  // namespace cordon::inspector
