// One exception root, split into refusals and failures to get an answer.
#pragma once

#include <stdexcept>

#include "eigenframe/types.h"

namespace eigenframe {

/// The root of every error that eigenframe throws on purpose.
struct EIGENFRAME_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The request was refused. Sending it again cannot help.
struct EIGENFRAME_API InvalidInput : Error {
  using Error::Error;
};

/// The request is past a limit, which the message names.
struct EIGENFRAME_API TooLarge : InvalidInput {
  using InvalidInput::InvalidInput;
};

/// No answer arrived. The same request may succeed later.
struct EIGENFRAME_API TransportError : Error {
  using Error::Error;
};

/// No server answered at the address.
struct EIGENFRAME_API Unavailable : TransportError {
  using TransportError::TransportError;
};

/// The server had no room for the call.
struct EIGENFRAME_API Overloaded : TransportError {
  using TransportError::TransportError;
};

/// The call's timeout ran out.
struct EIGENFRAME_API DeadlineExceeded : TransportError {
  using TransportError::TransportError;
};

/// The server failed on a request that it should have handled.
struct EIGENFRAME_API ServerError : Error {
  using Error::Error;
};

}  // namespace eigenframe
