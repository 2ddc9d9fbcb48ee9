// Package release names this build of certd.
package release

// Version is the version of the program.
const Version = "0.1.0"

// Name is how records and verdicts name the program that made them.
const Name = "certd/" + Version
