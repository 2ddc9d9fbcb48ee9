// Command plain is the baseline that certd is measured against: chi and pgx, one
// SHA-256 and one INSERT for each request, lz4, and no index but the primary key.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"flag"
	"io"
	"log"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

func main() {
	listen, url := flag.String("listen", "", "address"), flag.String("database-url", "", "PostgreSQL")
	conns := flag.Int("conns", 32, "the size of the pool")
	flag.Parse()
	config, err := pgxpool.ParseConfig(*url)
	if err != nil {
		log.Fatal(err)
	}
	config.MaxConns = int32(*conns)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := pool.Exec(context.Background(), `CREATE TABLE entries (hash bytea PRIMARY KEY, body bytea COMPRESSION lz4 NOT NULL)`); err != nil {
		log.Fatal(err)
	}

	r := chi.NewRouter()
	r.Get("/healthz", func(http.ResponseWriter, *http.Request) {})
	r.Post("/add", func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		hash := sha256.Sum256(body)
		if err == nil {
			_, err = pool.Exec(context.Background(), `INSERT INTO entries VALUES ($1, $2)`, hash[:], body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(hex.AppendEncode(nil, hash[:]))
	})
	log.Fatal(http.ListenAndServe(*listen, r))
}
