package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/alecthomas/kong"
	"github.com/docker/go-units"

	"certd/internal/canon"
	"certd/internal/intake"
	"certd/internal/project"
	"certd/internal/web"
)

// A size is a number of bytes, which a flag may give as 16MiB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := units.RAMInBytes(string(text))
	*s = size(n)
	return err
}

type limitFlags struct {
	MaxRecordBytes   size    `default:"${record}" help:"One record, after decompression."`
	MaxBundleBytes   size    `default:"${bundle}" help:"A batch, a project or an upload to verify."`
	MaxSteps         int     `default:"${steps}" help:"Steps in a workflow, and lines in a batch."`
	MaxSealDepth     int     `default:"${sealDepth}" help:"Nesting of what is sealed."`
	MaxVerifyDepth   int     `default:"${verifyDepth}" help:"Nesting of what is verified, or comes ready-made."`
	MaxNameBytes     int     `default:"${name}" help:"An id or another searchable name."`
	MaxInFlightBytes size    `default:"${inFlight}" help:"Request bodies and large replies held at once. Keyless requests may hold half, and one tenant three quarters."`
	KeyRate          float64 `default:"0" help:"Requests a second for each API key, on each replica. 0 is no limit."`
	KeylessRate      float64 `default:"${keylessRate}" help:"Requests a second without a key, for each address. 0 is no limit."`
}

func limitDefaults() kong.Vars {
	l, load := intake.DefaultLimits, web.DefaultLimits
	return kong.Vars{
		"record": units.BytesSize(float64(l.RecordBytes)), "bundle": units.BytesSize(float64(l.BundleBytes)),
		"steps": strconv.Itoa(l.Steps), "sealDepth": strconv.Itoa(l.SealDepth), "verifyDepth": strconv.Itoa(l.VerifyDepth),
		"name": strconv.Itoa(l.NameBytes), "inFlight": units.BytesSize(float64(load.InFlightBytes)), "keylessRate": fmt.Sprint(load.KeylessRate),
	}
}

// maxDepth keeps whatever was accepted readable when it comes back from storage.
const maxDepth = 5000

// wrapDepth is the most nesting that certd puts around a request, which it does for a governed action.
const wrapDepth = 6

func (f limitFlags) limits() (intake.Limits, web.Limits, error) {
	var err error
	switch {
	case f.MaxRecordBytes < 1 || f.MaxBundleBytes < 1 || f.MaxInFlightBytes < 1 || f.MaxSteps < 1 || f.MaxSealDepth < 1:
		err = errors.New("a limit must be above zero")
	case !(f.KeyRate >= 0 && f.KeylessRate >= 0): // also catches NaN
		err = errors.New("--key-rate and --keyless-rate must be zero or more")
	case max(f.MaxRecordBytes, f.MaxBundleBytes) > canon.MaxSize:
		err = fmt.Errorf("--max-record-bytes and --max-bundle-bytes can be at most %s", units.BytesSize(canon.MaxSize))
	case f.MaxNameBytes < 64 || f.MaxNameBytes > project.MaxStepID:
		err = fmt.Errorf("--max-name-bytes must be from 64 to %d, to fit certd's own ids and an index", project.MaxStepID)
	case f.MaxVerifyDepth < f.MaxSealDepth+wrapDepth || f.MaxVerifyDepth > maxDepth:
		err = fmt.Errorf("--max-verify-depth must be from --max-seal-depth plus %d to %d, so that all that is sealed can be verified", wrapDepth, maxDepth)
	}
	return intake.Limits{RecordBytes: int(f.MaxRecordBytes), BundleBytes: int(f.MaxBundleBytes), Steps: f.MaxSteps,
			SealDepth: f.MaxSealDepth, VerifyDepth: f.MaxVerifyDepth, NameBytes: f.MaxNameBytes},
		web.Limits{InFlightBytes: int64(f.MaxInFlightBytes), KeyRate: f.KeyRate, KeylessRate: f.KeylessRate}, err
}
