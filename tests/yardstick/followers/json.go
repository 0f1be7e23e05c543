package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
)

type object = map[string]any

// send makes a request in JSON, which must succeed.
func send(method, url string, body object) {
	request := must(http.NewRequest(method, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Content-Type", "application/json")
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s: %s", url, response.Status, answer)
	}
}
