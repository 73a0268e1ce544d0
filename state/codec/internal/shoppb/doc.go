// Package shoppb has the messages that the codecs' tests and examples use.
package shoppb

//go:generate protoc --go_out=. --go_opt=paths=source_relative money.proto shop.proto
