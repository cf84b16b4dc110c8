package child

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// keysAnnotation lists our label and annotation keys on a child whose parent has no status to hold a record.
const keysAnnotation = "modelwright.dev/keys"

// Records is what a parent remembers of its children, by "Kind.group/name".
// Its JSON form is stored in clusters: fields may be added, never changed.
type Records map[string]record

type record struct {
	// Want and Live hash the spec that we asked for and the one that the server made of it.
	// While both still match, there is nothing to send.
	Want string `json:"want,omitempty"`
	Live string `json:"live,omitempty"`
	keys

	// Template and Basis hash the pod template that we want, and the user's own share in it.
	Template string `json:"template,omitempty"`
	Basis    string `json:"basis,omitempty"`
	// HeldAt is the parent's generation when an inherited pod template was found to differ from ours.
	HeldAt int64 `json:"heldAt,omitempty"`

	// Rejected hashes a write that the server called invalid, for the reason in Message.
	Rejected string `json:"rejected,omitempty"`
	Message  string `json:"message,omitempty"`
	// Foreign means that another's object holds the name.
	Foreign bool `json:"foreign,omitempty"`
}

// keys are the labels and annotations that we set, so that one we drop can go while others' stay.
type keys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// ParseRecords reads the result of String. Damaged records count as none: they only cost a dry run.
func ParseRecords(text string) Records {
	var records Records
	if err := json.Unmarshal([]byte(text), &records); err != nil || records == nil {
		return Records{}
	}
	return records
}

func (r Records) String() string {
	return string(mustJSON(r))
}

// Has reports whether we have made or adopted the object.
func (r Records) Has(k *Kind, name string) bool {
	return r[k.id(name)].Want != ""
}

func (k *Kind) id(name string) string {
	return k.idPrefix + name
}

func (k *Kind) nameIn(id string) (string, bool) {
	return strings.CutPrefix(id, k.idPrefix)
}

// StampKeys makes obj carry the record of its own label and annotation keys.
func StampKeys(obj Object) {
	annotations := map[string]string{keysAnnotation: string(mustJSON(keysOf(obj)))}
	maps.Copy(annotations, obj.GetAnnotations())
	obj.SetAnnotations(annotations)
}

func keysOf(obj Object) keys {
	return keys{slices.Sorted(maps.Keys(obj.GetLabels())), slices.Sorted(maps.Keys(obj.GetAnnotations()))}
}

func (r record) keysOn(live Object) keys {
	if stamp, ok := live.GetAnnotations()[keysAnnotation]; ok && r.Want == "" {
		var stamped keys
		if json.Unmarshal([]byte(stamp), &stamped) == nil {
			return stamped
		}
	}
	return r.keys
}

// Hash fingerprints API values by their JSON.
func Hash(values ...any) string {
	sum := sha256.Sum256(mustJSON(values))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("API values always encode: %v", err))
	}
	return data
}
