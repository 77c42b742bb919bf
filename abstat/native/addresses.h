/* A job that has this variable gets the addresses that its number draws, and not Linux's. */
#pragma once

#define ADDRESSES_VARIABLE "ABSTAT_ADDRESSES"
