// Package latchdv1 has the generated messages of latchd's gRPC contract.
//
// A program can register each .proto file only once. If yours has stubs of its own for latchd's
// services, generate them against this package.
package latchdv1
