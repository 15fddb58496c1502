#pragma once

#include <gmime/gmime.h>

#include <string>

#include "proto/event.h"

namespace notestream::app {

// One line, and never empty.
std::string subject_of(const Document& document);

// From, To, Subject, Date and the like, from the items that Notes mail and most applications use for them.
void set_mail_headers(GMimeMessage* message, const Document& document);

}  // namespace notestream::app
