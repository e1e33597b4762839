// The steps of the PoC, which call the target's own code.

package @PACKAGE@

import (
	"fmt"
	"os"
@if test
	"testing"
@end
@if library

	@IMPORT@
@end
)

var pocToken = os.Getenv("POC_TOKEN")

// pocSecret is what `setup` left, for a step to plant where the target keeps such data. Never print it.
func pocSecret() string {
	secret, err := os.ReadFile("/scratch/secret")
	pocAssert(err == nil, "there is no secret")
	return string(secret)
}

func pocReport(what string) {
	fmt.Println("\nVULNERABLE:", what)
}

func pocAssert(holds bool, otherwise string) {
	if !holds {
		fmt.Println(otherwise)
		os.Exit(1)
	}
}

var pocSteps = map[string]func(){
	"attack": func() {
		// @ATTACK@
		pocAssert(false, "the attack is unfinished")
	},
	"control": func() {
		// @CONTROL@
		pocAssert(false, "the control is unfinished")
	},
@if witness
	"witness": func() {
		// @WITNESS@
		pocAssert(false, "the witness is unfinished")
	},
@end
}

@if library
func main() {
	pocSteps[os.Args[1]]()
}
@end
@if test
var pocT *testing.T

func TestPoc(t *testing.T) {
	pocT = t
	pocSteps[os.Getenv("POC_STEP")]()
}
@end
