#include "daemon/front/service.h"

struct service service;
