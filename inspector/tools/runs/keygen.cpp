// cordon keygen
#include <fcntl.h>

#include "common/text/keys.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"

namespace cordon::inspector {
namespace {

// Removes the file again unless it is kept, so that no half of a pair is left.
class NewKeyFile {
public:
    NewKeyFile(const std::string& path, mode_t mode, std::string_view pem) : path_(path) {
        const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
        if (!file && errno == EEXIST)
            reject("{} exists, and a key is never overwritten; choose another name", path);
        if (!file) reject("cannot make {}: {}; choose another place", path, last_error());
        if (write_all(file.get(), pem) && ::fsync(file.get()) == 0) return;
        const std::string why = last_error();
        ::unlink(path.c_str());
        reject("cannot write {}: {}; choose another place", path, why);
    }
    NewKeyFile(const NewKeyFile&) = delete;
    NewKeyFile& operator=(const NewKeyFile&) = delete;
    ~NewKeyFile() {
        if (!path_.empty()) ::unlink(path_.c_str());
    }

    void keep() { path_.clear(); }

private:
    std::string path_;
};

}  // namespace

int keygen_command(const Options& options) {
    if (sodium_init() < 0) refuse("libsodium did not start");
    std::string public_key(crypto_sign_PUBLICKEYBYTES, '\0');
    std::string secret(crypto_sign_SECRETKEYBYTES, '\0');
    std::string seed(crypto_sign_SEEDBYTES, '\0');
    crypto_sign_keypair(as_buffer(public_key), as_buffer(secret));
    crypto_sign_ed25519_sk_to_seed(as_buffer(seed), as_bytes(secret));

    NewKeyFile private_file(options.key, 0600, private_key_form.to_pem(seed));
    NewKeyFile public_file(options.key + ".pub", 0644, public_key_form.to_pem(public_key));
    private_file.keep();
    public_file.keep();
    say("wrote {0}, which must stay secret, and {0}.pub", options.key);
    return 0;
}

}  // namespace cordon::inspector
