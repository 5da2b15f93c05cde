//! The Python of docs/reference/agents.md, read from that page.

use crate::common::{Finish, Scratch, skip};

#[test]
fn the_langchain_and_llamaindex_recipes_run_a_command() {
    let Some(environments) = std::env::var_os("SBX_TEST_RECIPES").map(std::path::PathBuf::from)
    else {
        return skip("SBX_TEST_RECIPES names no folder with the environments of the recipes");
    };
    let blocks = include_str!("../../docs/reference/agents.md").split("```python\n").skip(1);
    let recipes: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    assert_eq!(recipes.len(), 2);
    for recipe in recipes {
        let requirement = recipe.lines().next().unwrap()[2..].replace(' ', "==");
        let (scratch, python) = (Scratch::new(), environments.join(requirement).join("bin/python"));
        scratch.command(python).args(["-c", recipe]).ran().ok().prints("hello\\");
        assert_eq!(scratch.sbx(["audit", "tail", "--json"]).ran().json()["exit_code"], 0);
    }
}
