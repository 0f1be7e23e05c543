package latchd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// examplesOf makes a function of each Go block of a page.
func examplesOf(t *testing.T, path string) (functions string) {
	page := string(must(os.ReadFile(path)))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1)
	check(t, len(blocks) > 0, true)
	for _, block := range blocks {
		body := strings.ReplaceAll(block[1], "a:2181,b:2181", server)
		if !regexp.MustCompile(`(?m)^return `).MatchString(body) {
			body += "return nil\n"
		}
		functions += "func() error {\n" + body + "},\n"
	}
	return functions
}

func TestTheExamplesOfTheDocsRun(t *testing.T) {
	program := string(must(os.ReadFile("testdata/examples.go"))) + "\nvar examples = []func() error{\n" +
		examplesOf(t, "../../docs/go.md") + examplesOf(t, "../../README.md")
	file := filepath.Join(t.TempDir(), "main.go")
	ok(os.WriteFile(file, []byte(program+"}\n"), 0o600))
	t.Setenv("LATCHD_SERVER", server)
	for _, verb := range []string{"vet", "run"} {
		if output, err := exec.Command("go", verb, file).CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", verb, err, output)
		}
	}
}
