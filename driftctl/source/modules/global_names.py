"""The names that code can use without declaring or importing them. A project may drop its own version of one."""

import builtins
import re

from driftctl.text.builtins import is_builtin

_PYTHON = "_ WindowsError basestring display get_ipython long raw_input reduce unichr unicode xrange"
_GO = "bool byte comparable error false float32 float64 int int32 int64 iota nil rune string true uint uint32 uint64"
_SCRIPT = """
    $ _ jQuery React JSX NodeJS Bun Deno chrome browser cy jest vi context suite before after beforeAll afterAll assert
    __dirname __filename process global globalThis module exports Buffer console window document navigator location
    history screen self top parent origin name event status length performance crypto localStorage sessionStorage caches
    indexedDB customElements devicePixelRatio matchMedia getSelection addEventListener removeEventListener postMessage
    scrollTo scroll focus blur stop reportError undefined NaN Infinity JSON Math Intl Reflect Proxy BigInt Atomics
    Temporal Function WeakSet WeakRef DataView Awaited Partial Required Readonly Record Pick Omit Exclude Extract
    NonNullable NoInfer Parameters ConstructorParameters ReturnType InstanceType ThisType Uppercase Lowercase Capitalize
    Uncapitalize PropertyKey Disposable Request Response Headers Body Blob File FormData URLSearchParams URLPattern
    WebSocket Worker Node NodeList Text Comment Document Window Range Selection Image Audio Option Location History
    Navigator Storage Cache Crypto CryptoKey CryptoKeyPair JsonWebKey SubtleCrypto Notification Permissions Plugin Touch
    Animation Keyframe Lock Report Screen Performance Console Transferable Transformer ShadowRoot DataTransfer
"""
_SCRIPT_FAMILIES = re.compile(
    r"(?:HTML|SVG|CSS|DOM|RTC|IDB|GPU|XML|WebGL|Abort|Canvas|Offscreen|Media|MessageP|MessageC|Broadcast|ServiceWorker"
    r"|File(?:List|Reader|System)|Text(?:En|De)coder|Image(?:Data|Bitmap)|Audio(?:Context|Node|Buffer)|Speech(?:Rec|Syn)"
    r"|(?:Readable|Writable|Transform|Compression|Decompression)Stream|(?:Resize|Intersection|Mutation|Performance)Observer"
    r"|Event(?:Target|Listener|Source)|Readonly(?:Array|Map|Set)|(?:Async)?(?:Iterable|Iterator|Generator|Disposable)"
    r"|Promise(?:Like|Settled|Fulfilled|Rejected|With)|Array(?:Buffer|Like)|SharedArray|WebAssembly)\w*"
    r"|(?:Big)?(?:Int|Uint|Float)\d+\w*Array|(?:Type|Range|Syntax|Reference|Aggregate|URI|Eval)Error|Element"
    r"|(?:Request|Response|Headers|Body)In(?:it|fo)|ErrorOptions|BufferSource|(?:Custom|Mouse|Keyboard|Pointer|Touch"
    r"|Focus|Input|Drag|Wheel|Message|Error|Close|Progress|Submit|Clipboard|Storage|UI|Animation|Transition)Event\w*"
)


def is_python_global(name: str) -> bool:
    return hasattr(builtins, name) or name in _PYTHON.split() or name in ("__file__", "__path__")


def is_go_global(name: str) -> bool:
    return is_builtin(name, "go") or name in _GO.split()


def is_script_global(name: str) -> bool:
    return is_builtin(name, "script") or name in _SCRIPT.split() or bool(_SCRIPT_FAMILIES.fullmatch(name))
