// Command tessera serves Tessera's POSIX log, as a baseline. Tessera's own
// example server waits for 256 entries or a second; this one is tuned for 64 connections.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	listen, dir := flag.String("listen", "", "address"), flag.String("dir", "", "where the log is kept")
	flag.Parse()
	appender, err := open(*dir)
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("POST /add", func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		var index tessera.Index
		if err == nil {
			index, err = appender.Add(r.Context(), tessera.NewEntry(body))()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, index.Index)
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func open(dir string) (*tessera.Appender, error) {
	key, _, err := note.GenerateKey(rand.Reader, "bench.example")
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(key)
	if err != nil {
		return nil, err
	}
	driver, err := posix.New(context.Background(), posix.Config{Path: dir})
	if err != nil {
		return nil, err
	}
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(time.Second).WithBatching(64, 5*time.Millisecond)
	appender, _, _, err := tessera.NewAppender(context.Background(), driver, options)
	return appender, err
}
