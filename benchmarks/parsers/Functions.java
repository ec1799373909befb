// Lists functions with javac's parser. See function_restore.py for the format.
import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.util.*;
import javax.tools.*;

public class Functions {
    public static void main(String[] args) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        for (var paths = new Scanner(System.in); paths.hasNextLine(); ) {
            var errors = new DiagnosticCollector<JavaFileObject>();
            try (var files = compiler.getStandardFileManager(null, null, java.nio.charset.StandardCharsets.UTF_8)) {
                var task = (JavacTask) compiler.getTask(null, files, errors, List.of("-proc:none"), null, files.getJavaFileObjects(paths.nextLine()));
                for (var file : task.parse()) walk(file, Trees.instance(task).getSourcePositions(), file.getTypeDecls(), "", "");
            }
            System.out.println(errors.getDiagnostics().stream().anyMatch(it -> it.getKind() == Diagnostic.Kind.ERROR) ? "error" : "ok");
        }
    }

    static void walk(CompilationUnitTree file, SourcePositions at, List<? extends Tree> members, String owner, String type) {
        var lines = file.getLineMap();
        for (var member : members) {
            if (member instanceof ClassTree it) {
                walk(file, at, it.getMembers(), owner + "." + it.getSimpleName(), it.getSimpleName().toString());
            } else if (member instanceof MethodTree it && it.getBody() != null) {
                var name = it.getReturnType() == null ? type : it.getName();
                var types = it.getParameters().stream().map(parameter -> "" + parameter.getType()).toList();
                System.out.printf("%s\t%s\t%s\t%d\t%d\t%d%n", owner, name, types, lines.getLineNumber(at.getStartPosition(file, it)),
                    lines.getLineNumber(at.getStartPosition(file, it.getBody())), lines.getLineNumber(at.getEndPosition(file, it)));
            }
        }
    }
}
