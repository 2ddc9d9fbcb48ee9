package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"certd/internal/anchor"
)

type anchorFlags struct {
	Witness        []string      `placeholder:"VKEY@URL" help:"A C2SP witness that is to cosign checkpoints: its verifier key and its submission URL."`
	TSAURL         string        `name:"tsa-url" placeholder:"URL" help:"An RFC 3161 authority that is to time-stamp checkpoints. Needs --tsa-root."`
	TSARoot        []string      `name:"tsa-root" placeholder:"FILE" help:"PEM roots of the time-stamp authorities to trust."`
	AnchorInterval time.Duration `default:"10s" help:"Time between looks for a log that has grown."`
}

func (f anchorFlags) anchors() (anchor.Config, error) {
	config := anchor.Config{Interval: f.AnchorInterval}
	if f.AnchorInterval <= 0 {
		return config, errors.New("--anchor-interval must be above zero")
	}
	trust, err := loadTrust(nil, f.Witness, f.TSARoot)
	if err != nil {
		return config, err
	}
	for i, flag := range f.Witness {
		w := anchor.Witness{Key: trust.Witnesses[i]}
		_, address := splitWitness(flag)
		if w.URL = peerURL(address); w.URL == nil {
			return config, fmt.Errorf("--witness %s needs an http or https URL after its key, as in VKEY@https://witness.example", w.Name())
		}
		if slices.ContainsFunc(config.Witnesses, func(other anchor.Witness) bool { return other.Name() == w.Name() }) {
			return config, fmt.Errorf("--witness %s is given twice", w.Name())
		}
		config.Witnesses = append(config.Witnesses, w)
	}
	if f.TSAURL == "" {
		return config, nil
	}
	config.Authority = &anchor.Authority{URL: peerURL(f.TSAURL), Roots: trust.TSARoots}
	switch {
	case config.Authority.URL == nil:
		err = errors.New("--tsa-url must be an http or https URL")
	case len(trust.TSARoots) == 0:
		err = errors.New("--tsa-url needs --tsa-root, the authority's root certificate, since each stamp is checked before it is stored")
	}
	return config, err
}

// peerURL returns nil for anything but an HTTP URL. It gives no reason, which would repeat a password.
func peerURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil
	}
	return u
}
