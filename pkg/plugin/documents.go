package plugin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// maxInput caps all input together.
const maxInput = 32 << 20

// lineBreaks leaves only what the splitter of documents knows. YAML also allows a bare CR,
// and a byte-order mark before any document, as where cat has joined files.
var lineBreaks = strings.NewReplacer("\n\ufeff", "\n", "\r\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// document is one object of the input.
type document struct {
	metav1.TypeMeta
	file, name string
	json       []byte
}

func (d document) String() string {
	return fmt.Sprintf("%s: %s %q", d.file, d.Kind, d.name)
}

// reader collects documents.
type reader struct {
	documents []document
	size      int64
}

// readPath reads a file, standard input ("-"), or the manifests in and below a directory.
func (r *reader) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		return r.read("standard input", stdin)
	}
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.IsDir() {
		return r.readFile(path)
	}
	return filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(file) != filepath.Clean(path):
			return filepath.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			return nil
		}
		return r.readFile(file)
	})
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) read(file string, from io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxInput-r.size+1))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if r.size += int64(len(text)); r.size > maxInput {
		return fmt.Errorf("%s: the input is larger than the limit of %d MiB; render it in parts", file, maxInput>>20)
	}

	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(lineBreaks.Replace(string(text)))))
	for number := 1; ; number++ {
		chunk, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.addChunk(file, chunk)
		}
		if err != nil {
			return fmt.Errorf("%s: document %d: %w", file, number, err)
		}
	}
}

// addChunk takes one YAML document, or a run of JSON values as jq prints them.
func (r *reader) addChunk(file string, chunk []byte) error {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(chunk)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			if value, err = soleDocument(chunk); err != nil {
				return err
			}
			values = []json.RawMessage{value}
			break
		}
		values = append(values, value)
	}
	return r.add(file, metav1.TypeMeta{}, values)
}

// soleDocument converts YAML to JSON, which by itself would drop all that follows the first value.
func soleDocument(chunk []byte) (json.RawMessage, error) {
	value, err := yaml.YAMLToJSONStrict(chunk)
	if err != nil {
		return nil, err
	}
	decoder := goyaml.NewDecoder(bytes.NewReader(chunk))
	if decoder.Decode(new(any)) == nil && !errors.Is(decoder.Decode(new(any)), io.EOF) {
		return nil, errors.New("more follows its end; mend the indentation, or separate objects with a line of ---")
	}
	return value, nil
}

// add unwraps lists, whose items may leave their type to the list.
func (r *reader) add(file string, inherited metav1.TypeMeta, values []json.RawMessage) error {
	for _, value := range values {
		var items []json.RawMessage
		if json.Unmarshal(value, &items) == nil { // Also an empty document, which is null.
			if err := r.add(file, inherited, items); err != nil {
				return err
			}
			continue
		}
		head := struct {
			metav1.TypeMeta
			Metadata struct{ Name any }
			Spec     struct{ Predictor json.RawMessage }
			Items    []json.RawMessage
		}{TypeMeta: inherited}
		if !bytes.HasPrefix(value, []byte("{")) {
			return fmt.Errorf("%.40s is not a Kubernetes object", value)
		}
		_ = json.Unmarshal(value, &head) // Unrelated files may use these names otherwise; ours are decoded strictly later.
		if item, isList := strings.CutSuffix(head.Kind, "List"); isList && head.Items != nil {
			if err := r.add(file, metav1.TypeMeta{APIVersion: head.APIVersion, Kind: item}, head.Items); err != nil {
				return err
			}
			continue
		}
		if head.Kind == "" && (head.Spec.Predictor != nil || strings.HasPrefix(head.APIVersion, "serving.kserve.io")) {
			return errors.New("kind is missing")
		}
		d := document{TypeMeta: head.TypeMeta, file: file, json: value}
		if head.Metadata.Name != nil {
			d.name = fmt.Sprint(head.Metadata.Name)
		}
		r.documents = append(r.documents, d)
	}
	return nil
}
