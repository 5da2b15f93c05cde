//! Maven, against a folder of files behind a login.

use std::path::Path;

use crate::common::{Scratch, need};
use crate::server::{PASSWORD, Server};

const SERVER: &str = "
import base64, http.server, sys
class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers['Authorization'] == 'Basic ' + base64.b64encode(sys.argv[2].encode()).decode():
            return super().send_head()
        self.send_error(401)
http.server.ThreadingHTTPServer(('127.0.0.1', int(sys.argv[1])), Handler).serve_forever()";

#[test]
fn maven_gets_a_parent_from_a_private_mirror() {
    let Some(_) = need("mvn") else { return };
    let scratch = Scratch::new();
    let parent = "<groupId>org.team</groupId><artifactId>auth</artifactId><version>1</version>";
    let pom =
        |inner: String| format!("<project><modelVersion>4.0.0</modelVersion>{inner}</project>");
    scratch.write(
        "../served/m/org/team/auth/1/auth-1.pom",
        pom(format!("{parent}<packaging>pom</packaging>")),
    );
    scratch.write("pom.xml", pom(format!("<parent>{parent}</parent><artifactId>app</artifactId>")));
    let server = Server::start(|port| {
        let mut command = scratch.command("python3");
        command.args(["-c", SERVER, &port.to_string(), &format!("me:{PASSWORD}")]);
        command.current_dir(scratch.root.join("served"));
        command
    });
    let shell = |script: &str| server.shell(&scratch, Path::new("/usr/bin"), script);
    let default = shell("sbx why --allow-host @maven @maven").ok();
    default.prints("for downloads from").prints(":443");

    let mirror =
        format!("<id>ours</id><mirrorOf>*</mirrorOf><url>http://localhost:{}/m</url>", server.port);
    let login = "<id>ours</id><username>me</username><password>${env.PASSWORD}</password>";
    scratch.write(
        "../home/.m2/settings.xml",
        format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors><servers><server>{login}</server></servers></settings>"),
    );
    shell("sbx run --connect ${HOST#*:} mvn -B validate").exits(1).prints("401");
    shell("sbx run --allow-host @maven mvn -B -U validate").ok().prints("BUILD SUCCESS");
}
