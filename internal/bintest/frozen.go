package bintest

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Frozen is what a release said of its frozen data, with the API keys that reach it.
type Frozen struct {
	At                     time.Time
	Admin, Agent, Approver string
	Calls                  []Call
}

// A Call is a read or a retry, with the reply that it got.
type Call struct {
	Key, Method, Path, Body string
	Status                  int
	Reply                   jsontext.Value
}
