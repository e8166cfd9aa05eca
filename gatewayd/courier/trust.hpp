// The certificate authorities that one endpoint, and its proxy, are checked against.
#pragma once

#include <openssl/types.h>

#include <string>

namespace cordon::courier {

class Trust {
public:
    // Reads `ca_file`, or else the system's bundle. Call it before confinement. Throws a Failure.
    explicit Trust(const std::string& ca_file);

    // Lives as long as the process. The first call parses the bundle, which takes longer than all of a
    // run's start-up, so nobody waits for that until there is something to send.
    [[nodiscard]] SSL_CTX* context();

private:
    std::string bundle_;
    SSL_CTX* context_ = nullptr;
};

}  // namespace cordon::courier
