// Command go seals a model call, fetches it with its proof from the log, and verifies that.
package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

type execution struct {
	// ExecutionID makes the request safe to send again.
	ExecutionID string `json:"executionId"`
	AppID       string `json:"appId"`
	Provider    string `json:"provider"`
	Model       string `json:"model"`
	Input       string `json:"input"`
	Output      string `json:"output"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	body, err := json.Marshal(execution{ExecutionID: rand.Text(), AppID: "example-go",
		Provider: "openai", Model: "gpt-4o", Input: "Refund order 7?", Output: "approve"})
	if err != nil {
		return err
	}
	var sealed struct{ CertificateHash string }
	if err := call(http.MethodPost, "/v1/cers", body, &sealed); err != nil {
		return err
	}
	// Evidence is kept as it came: decoding it into a struct would drop what the struct lacks.
	var evidence json.RawMessage
	if err := call(http.MethodGet, "/v1/cers/"+sealed.CertificateHash+"?proof=true", nil, &evidence); err != nil {
		return err
	}
	var verdict struct {
		OK              bool
		Status, Summary string
	}
	if err := call(http.MethodPost, "/verify?require=logged", evidence, &verdict); err != nil {
		return err
	}
	if !verdict.OK {
		return fmt.Errorf("verify the record: %s", verdict.Summary)
	}
	fmt.Println(verdict.Status, sealed.CertificateHash)
	return nil
}

var client = &http.Client{Timeout: 30 * time.Second}

func call(method, path string, body []byte, reply any) error {
	request, err := http.NewRequest(method, cmp.Or(os.Getenv("CERTD_URL"), "http://127.0.0.1:8080")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("CERTD_API_KEY"))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s", method, path, data)
	}
	return json.Unmarshal(data, reply)
}
